"""The augmentation service: more training pictures, made from a set's own."""
