"""The two reproductions of publications, `multilingual` and `snips`. Nothing else imports them."""
