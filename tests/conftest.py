from hypothesis import HealthCheck, settings

# A first call may compile, so there is no deadline.
settings.register_profile(
    "parzen",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("parzen")
