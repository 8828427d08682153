"""Model what a balancer loses when PEs run at different frequencies."""
