"""Scores card payments for risk: a service gives each one's account, and a numpy model weighs the two."""

import os
from typing import Any
from urllib.parse import quote

import accounts_service
import aiohttp
import numpy as np

import headrace

# A logistic model of three features. Its weights are made up.
WEIGHTS, BIAS = np.array([1.4, -0.5, 1.1]), -0.8

Payment = dict[str, Any]


async def connect() -> aiohttp.ClientSession:
    """Each thread calls it once, and so keeps its connections."""
    return aiohttp.ClientSession(os.environ.get("ACCOUNTS_URL") or accounts_service.start())


async def disconnect(client: aiohttp.ClientSession) -> None:
    await client.close()


async def add_account(client: aiohttp.ClientSession, payment: Payment) -> Payment:
    async with client.get(f"/accounts/{quote(payment['account'], safe='')}") as response:
        # This is no fault of the payment, so the task waits. An unknown account is, and follows onError.
        if response.status in (429, 502, 503, 504):
            raise headrace.ServiceUnavailable(f"the accounts service answered {response.status}")
        response.raise_for_status()
        return payment | {"profile": await response.json()}


def score(payments: list[Payment]) -> list[Payment]:
    amounts, usual_amounts, ages, abroad = np.array([_numbers(each) for each in payments], float).T
    # An amount of 0 or less fails the whole list, and Headrace finds the payment that has it.
    with np.errstate(divide="raise", invalid="raise"):
        features = np.column_stack([np.log(amounts / usual_amounts), np.log1p(ages), abroad])
    risks = 1 / (1 + np.exp(-(features @ WEIGHTS + BIAS)))
    return [
        {"account": payment["account"], "amount": payment["amount"], "risk": round(risk, 3)}
        for payment, risk in zip(payments, risks.tolist(), strict=True)
    ]


def _numbers(payment: Payment) -> tuple[float, ...]:
    profile = payment["profile"]
    is_abroad = payment["country"] != profile["country"]
    return payment["amount"], profile["usualAmount"], profile["ageDays"], is_abroad


topology = headrace.Topology()
(
    topology.stream("payments")
    .map_async(
        add_account,
        concurrency=100,
        timeout="2s",
        retries=2,
        unavailable_on=aiohttp.ClientConnectionError,
        open=connect,
        close=disconnect,
    )
    .map_batch(score, size=500)
    .to("risks")
)
