"""An agent on Anthropic's API that resumes if you run it again: anthropic_agent.py MODEL CONVERSATION TASK."""

import sys

import anthropic
from history import History

import qilbee

model, conversation, task = sys.argv[1:]
llm = anthropic.Anthropic()
tools = qilbee.Client().tools(query=task)
history = History(conversation, task)

while True:
    if history.items[-1]["role"] != "assistant":
        reply = llm.messages.create(model=model, max_tokens=4096, messages=history.items, tools=tools.anthropic())
        history.add([{"role": "assistant", "content": reply.to_dict()["content"]}])  # saved before any call
    results = tools.run(history.items[-1], conversation=conversation, turn=len(history.items))
    if not results:
        break
    history.add(results)

print("".join(block.get("text", "") for block in history.items[-1]["content"]))
