network:
  mtu: 1450
