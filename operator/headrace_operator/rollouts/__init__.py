"""Chooses the revision that an app should run, and judges a new one by its first pod."""
