"""Cluster the destinations, and label each with its nearest clusters."""

import numpy as np
from sklearn.cluster import KMeans, MeanShift, get_bin_seeds
from sklearn.neighbors import KDTree

from runtime.core.arrays import Floats, Ints
from runtime.core.geo import Plane

from ..recipes import Recipe

BANDWIDTH_DEGREES = 0.001
MIN_PER_BIN = 5
# Both methods are fitted to a sample of at most this many, which bounds their cost.
MAX_SAMPLE = 300_000
LABEL_SOFTNESS_KM = 0.15


def find_centres(destinations_km: Floats, plane: Plane, recipe: Recipe, seed: int) -> Floats:
    """The destinations must be float64: scikit-learn averages in the type that it is given."""
    sample_km = np.random.default_rng(seed).permutation(destinations_km)[:MAX_SAMPLE]
    if recipe.clustering == "k_means":
        count = min(recipe.max_clusters, len(np.unique(sample_km, axis=0)))
        fitted = KMeans(count, n_init=1, max_iter=25, random_state=seed).fit(sample_km)
        centres_km: Floats = fitted.cluster_centers_
        return centres_km

    offsets = destinations_km / plane.km_per_degree
    seeds = get_bin_seeds(offsets, BANDWIDTH_DEGREES, MIN_PER_BIN)
    if len(seeds) < 10:  # A small file may fill no bin.
        seeds = sample_km[:500] / plane.km_per_degree
    fitted = MeanShift(bandwidth=BANDWIDTH_DEGREES, seeds=seeds).fit(
        sample_km / plane.km_per_degree
    )
    largest_first: Floats = fitted.cluster_centers_
    return largest_first[: recipe.max_clusters] * plane.km_per_degree


def nearest(points_km: Floats, centres_km: Floats, count: int) -> tuple[Floats, Ints]:
    """Distances to the nearest `count` centres, and which they are."""
    distances_km, clusters = KDTree(centres_km).query(points_km, min(count, len(centres_km)))
    return distances_km, clusters


def soft_labels(destinations_km: Floats, centres_km: Floats, count: int) -> tuple[Ints, Floats]:
    """A destination on the border of two clusters is evidence for both."""
    distances_km, clusters = nearest(destinations_km, centres_km, count)
    weights = np.exp((distances_km[:, :1] - distances_km) / LABEL_SOFTNESS_KM)
    return clusters, weights / weights.sum(axis=1, keepdims=True)


def sizes_and_spreads(destinations_km: Floats, centres_km: Floats) -> tuple[Ints, Floats]:
    """Each cluster's trips, and the standard deviation of a round Gaussian that fits them."""
    distances_km, clusters = (column[:, 0] for column in nearest(destinations_km, centres_km, 1))
    sizes = np.bincount(clusters, minlength=len(centres_km))
    squares = np.bincount(clusters, distances_km**2, minlength=len(centres_km))
    # One imagined trip, halfway to the next centre, keeps a tiny cluster from being a point.
    halfway_km = nearest(centres_km, centres_km, 2)[0][:, -1] / 2
    return sizes, np.sqrt((squares + halfway_km**2) / (sizes + 1) / 2)
