from decimal import ROUND_HALF_UP, Decimal

CARD_RATE = Decimal("0.015")


def card_fee(amount: Decimal) -> Decimal:
    return (amount * CARD_RATE).quantize(Decimal("0.01"), ROUND_HALF_UP)
