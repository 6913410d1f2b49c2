# Starts every object's name, so that test clusters can share one API server.
clusterName: unnamed
region: ""
