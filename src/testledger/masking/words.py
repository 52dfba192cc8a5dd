"""Words that tell prose, code and placeholders from secrets."""


def _words(text: str) -> frozenset[bytes]:
    return frozenset(text.encode().split())


NO_VALUE = _words("""
    none null nil undefined true false yes no on off nan na n/a ~ empty unset blank void nothing
    redacted masked hidden filtered removed omitted sensitive scrubbed censored protected
    required optional missing invalid valid expired revoked present absent provided set enabled disabled unknown
    ok passed failed skipped pending success error denied accepted rejected incorrect correct mismatch changed
    str string text int integer bool boolean bytes any object number char varchar secretstr securestring
    include omit inherit latest auto same-origin bearer basic
""")
"""What stands after a secret's name to give its state or its type."""

MESSAGE = _words("""
    must should cannot can't can’t couldn't doesn't don't isn't required invalid incorrect missing expired blank
    enter confirm forgot forgotten reset change choose please least characters match short weak wrong failed
    provided found allowed denied valid empty error show hide updated changed unable not ensure
    too needs contain contains min max already
    obligatoire requis invalide doit erforderlich ungültig muss falsch obligatorio obligatoria requerido requerida debe
    obrigatório obrigatória inválido inválida deve verplicht ongeldig moet feld champ campo
""")
"""Any of these makes a run of plain words a message about a secret."""

COMMON = (
    NO_VALUE
    | MESSAGE
    | _words("""
    a about above access account accounts action active actual add address admin administrator after again against
    algorithm all already also an analytics and android anonymous another anything api app application are argument
    args array as assert assertion async at attempt attribute audience auth authenticate authentication authorization
    automatic available await azure backend backup bad base based be because been before being between billing body
    both browser bucket build business but button by cache calendar call callback can category certificate challenge
    changeit changeme channel check checkout checksum class clickhouse client close cluster code column command comment
    complete config configuration connect connection console constant consumer container content context continue
    contract control controller cookie correct could count create credential credentials current custom customer
    customers dashboard data database db debug default delete demo deploy description dev develop developer development
    device dial did digest directory do docker document does domain done download dummy during each elastic
    elasticsearch else email employee end endpoint engine entry env environment eof event everything example exception
    exceeded exchange execute exist exists exit expect expires expiry export external factory fail failure fake feature
    fetch field file first fixture flow for foo form format forward framework from frontend function gateway general
    generate generic get github gitlab given global got grafana grant group guest had handler has hash have header
    headers health hello here host hostname how http https id identifier identity if illegal import in index info
    input insert instance integration interface internal into inventory invoice is issue issuer it item its java
    jenkins json just jwt keep key keyboard keycloak keys keystore keyword kubernetes label lambda language last length
    level library limit line link list literal load local localhost location log logger login logout long main manager
    mariadb master may me message metadata method middleware migrate minioadmin mock mode model module mongo mongodb
    more my mysql name namespace need needs network never new next no node nobody notebook now of old once one only
    open operator option options or oracle order orders other our out output over override owner package page param
    parameter params parse pass passphrase passwd password passwords path pattern payload payment payments people per
    permission personal pipeline placeholder platform plain please policy port post postgres postgresql presence
    private process prod producer product production products profile project prompt property protocol provider proxy
    public purchase put pw pwd python query queue rabbitmq random raw read reason record redirect redis reference
    refresh region register registry regression release remote remove replica report repository request requests
    resource response result results retry return role root rotate route rule run runner runtime sample sandbox save
    scenario schedule schema scheme scope search secret secrets secure security see selector selenium self send sent
    sequence server service services session settings shipping shop sign signature since size so some something source
    specific sqlserver staging standard start state statement status step still storage store strategy stream strength
    strong subject such suite super superuser supplier support symbol syntax system table target template temporary
    tenant test testing tests than that the their then there these they this through time timeout timestamp to today
    token tokens too transfer try two type unauthorized under unexpected unit until up update upload url use used user
    username users using validate validator value values variable vault verify version via want was we web webhook
    website welcome were whatever when where which while will window with within without wordpress work worker
    workflow would write yet you your forbidden
    chrome chromium firefox webkit safari desktop mobile tablet portrait landscape editor viewer readonly locked
    uppercase lowercase whitespace unicode special numeric alphanumeric digits letters symbols spaces multiline
    duplicate inactive malformed nonexistent previous minimum maximum boundary complex simple similar different
    moderator reviewer auditor subscriber facebook microsoft linkedin
""")
)

USER_NAMES = _words("""
    admin administrator root user guest demo tester qa sa manager customer operator
    alice amy ann anna ben bob carol charlie dan dave david emma erin eve frank grace jack jane jim joe john kate lisa
    mallory maria mary max mike olivia paul peter sam sara sarah tom
""")
"""What tests usually call their accounts."""

WORD_ENDINGS = tuple(
    b"tion tions sion ment ments ness able ible ing ings ed ity ities ous ful less ally ance ence".split()
)
"""A plain word that ends so is taken for English although it is not listed."""
