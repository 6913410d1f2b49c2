# The version of Cluster API to write the class in: v1beta1 or v1beta2.
clusterApi: v1beta2
region: north
