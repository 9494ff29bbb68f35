"""The compiled sweep: its memory layout, interfaces, scheduler and accumulators."""
