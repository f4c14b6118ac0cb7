"""`headrace ui`: a console in the browser. The server does the thinking, and `static/` only draws."""
