"""`headrace top`: an app's metrics, live in a terminal."""
