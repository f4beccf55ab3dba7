"""The network, what it sees and what it is trained to reduce."""
