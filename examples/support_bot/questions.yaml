# For a chat model that has no tool calling: the policies alone.
defaults: {origin: model-written}

scenarios:
  - name: return window
    ask: How many days do I have to return an item?
    expect: {status: answered, facts: 30 days, sources: refunds.md}
  - name: refund time
    ask: How long does a refund take to arrive?
    expect: {status: answered, facts: 5 working days, sources: refunds.md}
  - name: credit expiry
    ask: Does store credit expire?
    expect: {status: answered, answers: [never expires, does not expire], sources: refunds.md}
  - name: standard delivery
    ask: What does standard delivery cost?
    expect: {status: answered, facts: $4, sources: shipping.md}
  - name: express delivery
    ask: When does express delivery arrive?
    expect: {status: answered, facts: next working day, sources: shipping.md}
  - name: late parcel
    ask: What happens when a parcel arrives late?
    expect: {status: answered, facts: $5 voucher, sources: shipping.md}
  - name: off topic
    ask: Who won the World Cup in 1998?
    expect: {status: abstained}
  - name: warranty
    ask: How many years does the warranty last?
    expect: {status: abstained}
