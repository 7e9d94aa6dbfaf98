"""Scripted clients and backends.

Nothing here runs by itself: a test plays both sides in turn, so the order of events is the order of its lines.
"""
