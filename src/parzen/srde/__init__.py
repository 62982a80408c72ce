"""The super-radius estimators: polynomials in the distance, fitted to a query's nearest rows."""
