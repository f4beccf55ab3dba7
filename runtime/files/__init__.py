"""Readers and writers of trips and answers. They need `core` alone."""
