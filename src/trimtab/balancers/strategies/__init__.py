"""A module or package for each built-in balancer. Its name, with dashes, is the strategy's."""
