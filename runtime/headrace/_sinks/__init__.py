"""The sinks that come with Headrace. Each is a headrace.Sink, and imports its libraries only when used."""
