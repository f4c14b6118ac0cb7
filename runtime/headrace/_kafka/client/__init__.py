"""librdkafka's clients: their settings, their errors and their quirks."""
