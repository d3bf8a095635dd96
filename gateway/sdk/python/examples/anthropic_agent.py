"""An agent on Anthropic's API that resumes if you run it again: anthropic_agent.py MODEL CONVERSATION TASK."""

import sys

import anthropic
from history import History

import qilbee

model, conversation, task = sys.argv[1:]
llm = anthropic.Anthropic()
client = qilbee.Client()
history = History(conversation, task)
tools = client.tools(history.tool_names(client.tools(query=task).names))

while True:
    if history.items[-1]["role"] != "assistant":
        reply = llm.messages.create(model=model, max_tokens=4096, messages=history.items, tools=tools.anthropic())
        if reply.stop_reason == "max_tokens":
            raise RuntimeError("the model's turn was cut off")
        history.add([{"role": "assistant", "content": reply.to_dict()["content"]}])  # saved before any call
    results = tools.run(history.items[-1], conversation=conversation, turn=len(history.items))
    if not results:
        break
    history.add(results)

print("".join(block.get("text", "") for block in history.items[-1]["content"]))
