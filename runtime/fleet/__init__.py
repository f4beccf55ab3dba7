"""The live state of a fleet, built from its events.

track      one cab's fixes
duty       what each event means for a cab
cab_log    all that one cab has sent, replayed up to an instant
roster     every cab's log, and what is discarded when
board      every cab's state and prediction, kept from one query to the next
outcomes   ended trips, and how the model did on them
snapshot   the stored form
fleet      the public class
"""
