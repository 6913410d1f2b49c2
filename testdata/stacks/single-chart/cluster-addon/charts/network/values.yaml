# Starts every object's name, so that test clusters can share one API server.
clusterName: unnamed
apiServer: ""
podRange: 10.0.0.0/16
mtu: 1500
image: registry.example.org/demo/network-agent:1.0.0
