"""`structured` on feature vectors: a panel of models, weighed by how well each predicts."""
