"""Past batches that are uploaded: telling the files apart, previewing them, and importing them."""
