"""An agent on OpenAI's API that resumes if you run it again: openai_agent.py MODEL CONVERSATION TASK."""

import sys

import openai
from history import History

import qilbee

model, conversation, task = sys.argv[1:]
llm = openai.OpenAI()
client = qilbee.Client()
history = History(conversation, task)
tools = client.tools(history.tool_names(client.tools(query=task).names))

while True:
    if history.items[-1]["role"] != "assistant":
        reply = llm.chat.completions.create(model=model, messages=history.items, tools=tools.openai())
        if reply.choices[0].finish_reason == "length":
            raise RuntimeError("the model's turn was cut off")
        history.add([reply.choices[0].message.to_dict()])  # saved before any call
    results = tools.run(history.items[-1], conversation=conversation, turn=len(history.items))
    if not results:
        break
    history.add(results)

print(history.items[-1]["content"])
