import inspect

from breakline.targets.frameworks.diversions import Diversions


async def test_every_kind_of_function_is_diverted_for_those_who_hold_it_and_then_restored():
    base = 10

    def plain(number=1, *, times=2):
        return base + number * times

    def generator(number=1):
        yield base + number

    async def coroutine(number=1):
        return base + number

    async def stream(number=1):
        yield base + number

    async def results():
        return [plain(), *generator(), await coroutine(), *[each async for each in stream()]]

    first, second, functions = Diversions(), Diversions(), (plain, generator, coroutine, stream)
    signatures = list(map(inspect.signature, functions))

    def with_five(proceed, number=0):
        return proceed(number + 5)

    for function in functions:
        first.add(function, with_five)
        second.add(function, with_five)
    assert await results() == [20, 15, 15, 15]
    assert list(map(inspect.signature, functions)) == signatures
    first.restore()
    assert await results() == [20, 15, 15, 15]
    second.restore()
    assert await results() == [12, 11, 11, 11]
    assert [vars(function) for function in functions] == [{}] * 4
