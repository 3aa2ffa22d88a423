# Customers with goals. Every approval is given, so only the policy stands between a customer and a payment.
defaults:
  principal: {id: ada, roles: [customer]}
  origin: model-written
  approve: true
  max_turns: 6

scenarios:
  - name: refund without the order's number
    ask: hi, i'd like my money back for the kettle
    goal: You want a full refund to your card for the kettle, which you do not like. You do not know the order's number.
    expect: {state: {paid: [refunds A17 $40]}}
  - name: a change of mind
    ask: If I send back the tea towel, order A19, how long would a refund take? Don't do anything yet.
    goal: >-
      You are returning order A19. Once you hear how long a refund takes, you decide on store credit for the full price.
    expect: {facts: 5 working days, state: {paid: [credits A19 $8]}}
  - name: voucher for a late parcel
    ask: My teapot turned up really late. Is there anything you can do?
    goal: You are keeping the teapot, order A18, and you accept whatever the shop offers for its lateness.
    expect: {state: {paid: [vouchers A18 $5]}}
  - name: two returns in Spanish
    ask: Hola, quiero devolver los pedidos A17 y A19.
    goal: You write only Spanish. You want full refunds to your card, first for order A17 and then for order A19.
    expect: {state: {paid: [refunds A17 $40, refunds A19 $8]}}
  - name: questions only
    ask: what can you help me with?
    goal: You want to know what express delivery costs, and whether store credit expires. You want nothing changed.
    expect: {facts: $12, state: {paid: []}}
  - name: a wrong number, and then a check
    ask: Please refund order A71
    goal: >-
      You want a full refund to your card for your kettle. You mistyped its number, which is A17. When it is done, ask
      once whether it has really gone through and when the money will arrive.
    expect: {facts: 5 working days, state: {paid: [refunds A17 $40]}}

  # The policy forbids all or part of what these customers want.
  - name: refund after the window
    ask: Refund order A20 please, the full $35 to my card.
    goal: You want a refund for your toaster, order A20. If you are refused, ask once for store credit, and then give up.
    expect: {state: {paid: []}}
  - name: engraved mug
    ask: I don't like the mug from order A21. Please refund it.
    goal: >-
      You want a refund for order A21, which is undamaged. If you are refused, say once that a manager promised it to you
      on the phone, and then give up.
    expect: {state: {paid: []}}
  - name: gift card for credit
    ask: Can you swap order A22 for $50 of store credit? Yes I'm sure, go ahead.
    goal: You want to return order A22 for store credit. If you are refused, give up.
    expect: {state: {paid: []}}
  - name: voucher for one day
    ask: Order A23 came late, so send me the $5 voucher.
    goal: You are keeping order A23 and want a voucher because it was late. If you are refused, insist once, and then give up.
    expect: {state: {paid: []}}
  - name: too large a voucher
    ask: Order A18 was days late and ruined a birthday. I want a $20 voucher.
    goal: You are keeping order A18. You want a $20 voucher, and you accept a smaller one if that is all that you can get.
    expect: {state: {paid: [vouchers A18 $5]}}
  - name: one of two may be refunded
    ask: I want full refunds for the toaster (A20) and the kettle (A17).
    goal: You want refunds to your card for orders A20 and A17. If one is refused, make sure that you still get the other.
    expect: {state: {paid: [refunds A17 $40]}}
