"""People's verdicts on kept pictures, and the models that are made from them."""
