"""Named entities: a tag for each word, by softmax or CRF, scored by whole entities."""
