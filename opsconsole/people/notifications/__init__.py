"""Telling people, in the console, by mail and in chat."""
