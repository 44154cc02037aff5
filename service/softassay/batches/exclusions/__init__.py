"""What people have left out of training, and why. The stored data itself is never changed."""
