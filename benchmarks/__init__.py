"""The scripts behind every published figure. Each runs by its path, and none is installed."""
