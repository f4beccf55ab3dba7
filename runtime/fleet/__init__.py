"""The live state of a fleet, built from its events.

track, history   what one cab has sent, and what that says of it at an instant
roster           every cab's log, and what is discarded when
board            every cab's state and prediction, kept from one query to the next
stats, snapshot  how the model is doing, and the stored form
fleet            the public class
"""
