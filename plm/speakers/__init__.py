"""Who speaks when: voices are told apart within a recording, and named where a corpus knows them."""
