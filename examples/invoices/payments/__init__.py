"""What the payment provider charges. Changes here need an audit."""
