# How long a new worker takes to boot. A change of it replaces the workers, and nothing else.
workerBoot: 0s
