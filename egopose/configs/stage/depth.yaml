name: depth
