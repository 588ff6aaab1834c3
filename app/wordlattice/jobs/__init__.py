"""The durable queue of jobs, which is a few tables of the service's database."""
