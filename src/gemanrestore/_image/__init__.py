"""Helpers for image arrays that every layer may use."""
