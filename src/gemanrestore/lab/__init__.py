"""The interactive lab. `app` is its marimo page, and each view is a module on the public API."""
