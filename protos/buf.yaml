version: v2
lint:
  use: [STANDARD]
  except:
    # Methods on a resource return the resource, as in Google's AIPs.
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_RESPONSE_STANDARD_NAME
breaking:
  use: [FILE]
