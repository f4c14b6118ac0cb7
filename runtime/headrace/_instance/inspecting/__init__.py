"""/inspect, /tail and /profile. Each thread has an observer, and the supervisor joins what they say."""
