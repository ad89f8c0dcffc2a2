"""What joins the parts: the decoder, tuning and the recipe stages."""
