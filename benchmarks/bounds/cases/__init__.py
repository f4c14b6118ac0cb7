"""Each module is a case: `measure(app, scale)` gives its figures, with `passed` among them."""
