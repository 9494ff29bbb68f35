"""Helpers that every layer may use: validation, threads, progress and formatting."""
