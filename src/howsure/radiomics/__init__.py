"""A radiomics risk model with a traffic light for each patient (van Daalen and others)."""
