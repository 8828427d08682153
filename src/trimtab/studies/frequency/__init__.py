"""Model what a balancer loses when processors run at different frequencies."""
