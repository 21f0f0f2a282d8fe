"""What the programs that write and read runs call. It imports no scanner, policy or deleter."""
