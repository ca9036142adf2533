"""Recognition of common given names. Those that are also common words, months or regions are omitted."""

from dmnlang.patterns import compile_lazily

_GIVEN_NAMES = frozenset(
    """
    aaron abdul abdullah abigail adam adrian agnes agnieszka ahmad ahmed aisha akira alan albert alberto alejandro
    alessandro alex alexander alexandra alfred ali alice alicia alison amanda amelia amina amir amit amy ana ananya
    anders andre andrea andreas andrew andy angela anil anita anja ann anna anne annie anthony antonio arjun arthur
    ashley astrid ayse barbara beatrice becky ben benjamin bernard beth betty bob bobby brandon brenda brian bruce bruno
    camila camille carl carla carlos carmen carol caroline catherine cathy charles charlie chiara chloe chris christina
    christine christopher cindy claire clara claudia colin craig cynthia dan daniel daniela danielle danny dave david
    debbie deborah deepak denise dennis derek diana diane diego dmitri donald donna dorothy douglas dylan eduardo edward
    elena eli elif elisabeth elizabeth ella ellen emilia emily emma eric erik erin esther ethan eva eve evelyn fatima
    fatma felix fernando fiona francesca francesco francisco fred gabriel gabriela gary george gerald gina giovanni
    giulia giuseppe gloria graham greg gregory hana hannah hans harold harry hassan heidi helen helga henry hiroshi hugo
    hussein ian ibrahim igor ines ingrid irene irina isaac isabel isabella isabelle ivan jack jacob jacqueline jacques
    jake james jamie jane janet janice jason javier jean jeff jeffrey jennifer jenny jeremy jerry jessica jill jim jimmy
    joan joanna joanne joao joe joel johan johanna john jon jonas jonathan jorge jose joseph josh joshua joyce juan
    judith judy julia julian julie justin karen karim karl katarzyna kate katherine kathleen kathy katie keith kelly ken
    kenji kenneth kevin kim kimberly klaus kofi kwame kyle larry lars laura lauren layla leah leila lena leo liam linda
    lisa liz lola louis louise luca lucas lucia lucy luis lukas luke magdalena mahmoud manuel marc marco marcus margaret
    maria mariam marie marilyn mario marta martha martin mary mateo matt matteo matthew maya megan mehmet mei melissa
    mia michael michel michelle miguel mike mohamed mohammad mohammed molly monica muhammad mustafa nadia nancy naomi
    natalia natalie natasha nathan neil nicholas nick nicolas nicole nina noah nora olga oliver olivia omar oscar pablo
    pamela paolo patricia patrick paul paula pedro pete peter petra phil philip pierre piotr pooja priya priyanka rachel
    rafael rahul raj rajesh ralph ravi raymond rebecca ricardo richard rick rita rob robert roberto roger ron ronald
    rosa roy ruth ryan sabine sally sam samantha samuel sandra sanjay sara sarah scott sean sebastian sergei sergio
    sharon shirley silvia simon sophia sophie stefan stephanie stephen steve steven sunil susan sven svetlana tanya
    tatiana teresa terry theresa thomas tim timothy tina todd tom tomas tomasz tony tracy tyler ursula valentina valerie
    vanessa vera veronica victor vijay vincent vladimir walter wayne wendy william wolfgang yasmin yuki yusuf zainab zoe
    andré françois inés joão josé jürgen lucía maría zoë ayşe
    """.split()  # noqa: SIM905
)
_PLACE_OR_BRAND = compile_lazily(
    r"\b(san|santa|são|saint|st|fort|port|prince|lake|mount|city|county|island|university)\b|['’]s$"
)
_WORD = compile_lazily(r"(?<![\w/-])[^\W\d]+(?![\w/])")


def is_given_name(text: str) -> bool:
    """Return whether `text` is a given name, with an optional initial.

    >>> is_given_name("Anna"), is_given_name("ben K."), is_given_name("Georgia")
    (True, True, False)
    """
    name, _, initial = text.casefold().partition(" ")
    return name in _GIVEN_NAMES and len(initial.rstrip(".")) <= 1


def contains_given_name(text: str) -> bool:
    """Return whether a word of `text` is a given name, other than in a name such as `Saint Lucia` or `Wendy's`."""
    folded = text.casefold()
    return not _GIVEN_NAMES.isdisjoint(_WORD.findall(folded)) and not _PLACE_OR_BRAND.search(folded)
