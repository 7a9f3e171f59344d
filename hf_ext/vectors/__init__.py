"""From documents to vectors: distilling a static model, and embedding a corpus."""
