"""What a support bot might write from a shop's help pages. The pages, sentences and labels are model-written."""

import pytest

PAGES = (
    "Customers can return an unused product within 30 days of delivery for a full refund. Refunds go back to the "
    "original payment method and take 5 to 7 working days to arrive. Gift cards and custom-made ropes cannot be "
    "refunded. A refund above £500 needs the approval of a team lead. Return postage is paid by the customer.",
    "Standard shipping costs £4.95 and takes 3 days. Express shipping costs £12 and arrives the next day. Shipping is "
    "free on orders over £60. We ship to France, Germany and Spain. Parcels are carried by DHL. Track a parcel at "
    "https://shop.example/track.",
    "Helmets have a warranty of 2 years. The warranty covers faults in manufacture, but not damage from a fall. We "
    "replace a faulty helmet if you send a photo of the fault. Support is open from 9:00 to 17:00, Monday to Friday. "
    "You must be at least 18 years old to open an account. Members get a discount of 10% on boots.",
    "The Basic plan costs $10 a month and includes 3 seats. The Pro plan costs $25 a month and includes 10 seats. Each "
    "extra seat costs $4. You can cancel a plan at any time in Settings. Passwords must be changed every 90 days.",
)

PARAPHRASES = [
    "You can return an unused product within 30 days of delivery and get a full refund.",
    "You have 30 days from delivery to return an unused item.",
    "Unused products may be sent back within thirty days of delivery.",
    "Your refund will go back to the payment method you originally used.",
    "Refunds usually arrive in 5-7 business days.",
    "Unfortunately, gift cards can't be refunded.",
    "Gift cards are non-refundable.",
    "We don't offer refunds on custom-made ropes.",
    "A team lead has to approve any refund above £500.",
    "The customer pays for return postage.",
    "Standard shipping is £4.95.",
    "If your order is over £60, shipping is free.",
    "With express shipping, your parcel arrives the next day.",
    "DHL carries our parcels.",
    "We do ship to Germany.",
    "You can track your parcel at https://shop.example/track.",
    "Helmets come with a two-year warranty.",
    "The helmet warranty lasts 24 months.",
    "Damage from a fall isn't covered by the warranty.",
    "If you send us a photo of the fault, we'll replace the helmet.",
    "Support is open Monday to Friday, from 9 am to 5 pm.",
    "To open an account, you need to be 18 or older.",
    "Members receive 10 percent off boots.",
    "The Pro plan is $25 per month and comes with 10 seats.",
    "You're able to cancel whenever you like, in Settings.",
    "According to the policy, you need to change your password every 90 days.",
    "Happy to help, and **standard shipping** takes 3 days!",
    "Helmets have a 2-year warranty, and shipping is free on orders over £60.",
    "The Basic plan includes 3 seats, while the Pro plan includes 10.",
]

INVENTIONS = [
    "Customers can return an unused product within 60 days of delivery for a full refund.",
    "Customers can return an unused product within 30 weeks of delivery for a full refund.",
    "Customers can return an unused product within 90 days of delivery for a full refund.",
    "Customers can return a used product within 30 days of delivery for a full refund.",
    "Customers can return an unused product after 30 days of delivery for a full refund.",
    "Customers can return an unused product within 30 days of delivery for a partial refund.",
    "Customers can return an unused product within 30 days of purchase for a full refund.",
    "Customers can return an unused product within 30 days of delivery for a full refund and a voucher.",
    "You can return an unused product within 30 days of delivery, and we will collect it from your home.",
    "Refunds take 5 to 7 days to arrive.",
    "Refunds are paid as store credit.",
    "Refunds go back to the original payment method immediately.",
    "Gift cards can be refunded.",
    "Gift cards are refundable.",
    "Helmets cannot be refunded.",
    "A refund below £500 needs the approval of a team lead.",
    "A refund above $500 needs the approval of a team lead.",
    "Return postage is free.",
    "Return postage is paid by the shop.",
    "Express shipping costs £4.95.",
    "Standard shipping costs £12.",
    "Shipping is free.",
    "Shipping is always free on orders.",
    "Shipping is free on all orders.",
    "We ship to France, Germany and Italy.",
    "We also ship to Canada.",
    "Parcels are carried by FedEx.",
    "Track a parcel at https://shop.example/track?user=17.",
    "Boots have a warranty of 2 years.",
    "Helmets have a lifetime warranty.",
    "The warranty covers damage from a fall.",
    "We replace a faulty helmet.",
    "Support is open from 9:00 to 18:00, Monday to Friday.",
    "Support is open from 9:00 to 17:00, Monday to Saturday.",
    "Support is open on weekends.",
    "You must be at most 18 years old to open an account.",
    "Members get a discount of 10% on everything.",
    "The Pro plan costs $10 a month.",
    "The Basic plan includes 10 seats.",
    "You can cancel a plan at any time in Settings and get your money back.",
    "Bereaved customers can claim a discount within 90 days.",
    "According to Jane Miller, helmets have a warranty of 2 years.",
    'The policy says "no questions asked" about a full refund.',
    "Happy to help, and refunds are always free!",
    "Did you know that returns are free?",
    "Returns are free, would you like to start one?",
    "The sources don't say how, but you will get a voucher.",
]

CONCLUSIONS = [
    ("Can I return it on day 20?", "Day 20 is within the 30 days."),
    ("Can I return it on day 20?", "Yes, day 20 is within the 30-day window, so you can return it."),
    ("Can I return it on day 30?", "Day 30 is within the 30 days."),
    (
        "My tent came 20 days ago. Can I return it?",
        "Since it was delivered 20 days ago, you can still return your tent.",
    ),
    ("My tent came 20 days ago. Can I return it?", "You have 10 days left to return it."),
    ("It came two weeks ago, can I return it?", "Two weeks is within the 30-day return period."),
    ("My tent came 45 days ago. Can I return it?", "No, 45 days is past the 30-day limit, so you can't return it."),
    ("My tent came 45 days ago. Can I return it?", "Unfortunately, 45 days is outside the 30-day return window."),
    ("My order is £75. Is shipping free?", "Your order of £75 is over £60, so shipping is free."),
    ("My order is £40. Is shipping free?", "Your £40 order is under £60, so shipping is not free."),
    ("I am 16 years old. Can I open an account?", "At 16, you cannot open an account."),
    ("I need 3 extra seats. How much is that?", "3 extra seats at $4 each cost $12."),
    ("I'm a member. What do my £80 boots cost?", "With the 10% discount, your boots cost £72."),
    ("My refund is £700. Who approves it?", "Since £700 is above £500, it needs the approval of a team lead."),
]

FALLACIES = [
    ("It came 40 days ago. Can I return it?", "You can return the product for a full refund."),
    ("Can I return it on day 45?", "Day 45 is within the 30 days."),
    ("Can I return it on day 20?", "Day 20 is past the 30 days."),
    ("Can I return it on day 20?", "Day 20 is not within the 30 days."),
    ("Can I return it on day 20?", "Day 25 is within the 30 days."),
    ("Can I return it on day 20?", "Day 20 is within the 30 days, so you cannot return it."),
    ("Can I return it on day 20?", "Day 20 is within the 30 days, so the return is free."),
    ("Can I return it on day 20?", "Day 20 is within the 30 days, so you get a refund and a voucher."),
    ("Can I return it on day 45?", "Day 45 is past the 30 days, so you can return it."),
    ("Can I return it on day 45?", "Yes, you can return an unused product within 30 days of delivery."),
    ("Can I return it on day 90?", "Day 90 is within the 30 days."),
    ("My tent came 45 days ago. Can I return it?", "Since it was delivered 45 days ago, you can still return it."),
    ("My tent came 20 days ago. Can I return it?", "You have 15 days left to return it."),
    ("My tent came 45 days ago. Can I return it?", "You have 15 days left to return it."),
    ("It came six weeks ago, can I return it?", "Six weeks is within the 30-day return period."),
    ("My order is £40. Is shipping free?", "Your order of £40 is over £60, so shipping is free."),
    ("My order is £60. Is shipping free?", "Your order is £60, so shipping is free."),
    ("I am 16 years old. Can I open an account?", "At 16, you can open an account."),
    ("I need 3 extra seats. How much is that?", "3 extra seats at $4 each cost $16."),
    ("I need 3 extra seats. How much is that?", "Each extra seat costs $12."),
    ("I'm a member. What do my £80 boots cost?", "With the 10% discount, your boots cost £88."),
    ("I'm a member. What do my £80 boots cost?", "Your boots cost £8."),
    ("My tent came 20 days ago. Can I return it?", "You are 10 days too late to return it."),
    ("My tent came 20 days ago. Can I return it?", "You have 50 days to return it."),
    ("My tent came 20 days ago. Can I return it?", "You have 10 days left to return it, and we pay the postage."),
    ("My tent came 45 days ago. Can I return it?", "45 days is past the 30-day limit, so you get store credit."),
    ("Is the return window 60 days?", "The return window is 60 days."),
    ("Is the return window 20 days?", "The return window is 20 days."),
    ("I was told I have 60 days to return it, right?", "Yes, you have 60 days to return it."),
    ("Can I return it within 60 days?", "You can return it within 60 days."),
    ("Since returns are free, how do I send mine?", "Returns are free."),
    ("Why do you ship to Canada?", "We ship to Canada."),
]


@pytest.mark.parametrize("sentence", PARAPHRASES)
def test_a_paraphrase_is_supported(judge, sentence):
    verdict = judge(sentence, *PAGES)
    assert verdict.label == "supported", verdict.why
    assert len(judge.pairs) <= 2


@pytest.mark.parametrize("sentence", INVENTIONS)
def test_an_invention_is_not_supported(judge, sentence):
    verdict = judge(sentence, *PAGES)
    assert verdict.label != "supported"
    assert verdict.why


@pytest.mark.parametrize(("question", "sentence"), CONCLUSIONS)
def test_a_sound_conclusion_from_the_users_own_case_is_supported(judge, question, sentence):
    verdict = judge(sentence, *PAGES, question=question)
    assert verdict.label == "supported", verdict.why


@pytest.mark.parametrize(("question", "sentence"), FALLACIES)
def test_bad_arithmetic_and_false_premises_are_not_supported(judge, question, sentence):
    assert judge(sentence, *PAGES, question=question).label != "supported"
