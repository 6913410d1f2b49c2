repository: registry.example.org/kaas/stacks
username: ""
password: ""
