"""The live state of a fleet, built from its events.

track      one cab's fixes
duty       what each event means for a cab
cab_log    all that one cab has sent, replayed up to an instant
dating     reports whose time or place will not do as it is
roster     every cab's log, and what is discarded when
doubts     signs that a cab is not doing what its events say
report     all that one cab's log says at an instant
table      every cab's state and prediction, kept from one query to the next
cabs       each cab as a host sees it, with its arrival at a pickup
outcomes   ended trips and pickups, and the fleet's figures
scores     how a model did on ended trips, and whether to retrain it
outbox     finished trips, for a host that takes them
snapshot   the stored form
fleet      the public class
"""
