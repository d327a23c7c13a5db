{# The code of the pathway itself queues its spikes. #}
