"""The balancers, their cost model and the bounds. Each module of `strategies` declares one, as `BALANCER`."""
